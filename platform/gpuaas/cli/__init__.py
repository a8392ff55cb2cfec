"""The `gpuaas` command."""
