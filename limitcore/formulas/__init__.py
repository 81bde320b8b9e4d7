"""Users' formulas: how they are parsed, evaluated and differentiated."""
