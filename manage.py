#!/usr/bin/env python3
"""Django's commands, for developers. `gpuaas manage` runs them on an install, with its database and secrets."""

from gpuaas.server.manage import main

if __name__ == "__main__":
    main()
