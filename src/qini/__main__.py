"""The process behind the `qini` command."""

import gc


def run() -> None:
    # What imports make lasts to the end. Searching it for garbage, then and at exit, slows a short run.
    gc.disable()
    from qini.cli import main

    gc.freeze()
    gc.enable()
    try:
        main(prog_name="qini")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
