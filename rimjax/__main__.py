"""`python -m rimjax`."""

from rimjax.cli import main

if __name__ == "__main__":
    main()
