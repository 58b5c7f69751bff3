"""Lets `threadpoolctl`, if it is installed, limit our threads as it does those of a BLAS."""

from ._native import __version__, get_num_threads


def register() -> None:
    try:
        from threadpoolctl import LibController, register
    except ImportError:
        return

    class Controller(LibController):  # type: ignore[misc]
        user_api = "blas"
        internal_api = "restride"
        filename_prefixes = ("_native.",)
        check_symbols = ("restride_override_num_threads",)
        # The count that was last reported without a limit. When that comes back, the limit is over, and a default
        # count must go on following the cores and the ranks.
        usual, is_limited = 0, False

        def get_num_threads(self) -> int:
            count = get_num_threads()
            if not Controller.is_limited:
                Controller.usual = count
            return count

        def set_num_threads(self, num_threads: int) -> None:
            Controller.is_limited = num_threads != Controller.usual
            self.dynlib.restride_override_num_threads(num_threads if Controller.is_limited else 0)

        def get_version(self) -> str:
            return __version__

    register(Controller)
