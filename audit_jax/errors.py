"""The one exception that users are meant to see."""


class InputError(ValueError):
    """A mistake in the input, the config or the machine. The message says where, what, and what to do.

    The command line prints it without a traceback and exits with status 2.
    """
