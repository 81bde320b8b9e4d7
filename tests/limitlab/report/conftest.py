from tests.limitlab.test_tour import page

__all__ = ["page"]
