"""The one road from rescaled runs and a limit to the scalar checks that the rule judges."""
