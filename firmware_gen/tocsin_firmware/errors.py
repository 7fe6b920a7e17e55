from tocsin_edge.base.errors import TocsinError


class CompileError(TocsinError):
    """The model cannot be compiled exactly, so it is not compiled at all."""
