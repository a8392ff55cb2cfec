"""`python -m gpuaas.cli` is `gpuaas`, wherever its script was installed."""

from gpuaas.cli.main import main

if __name__ == "__main__":
    main()
