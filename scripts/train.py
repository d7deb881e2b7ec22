"""The `accelerate launch` entry point. It takes the flags of `hf-slu train`."""

import sys

from hf_slu.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["train", *sys.argv[1:]]))
