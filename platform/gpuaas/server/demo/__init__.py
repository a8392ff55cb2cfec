"""What `gpuaas up --demo` adds: simulated nodes, sample tenants, and programs that run without a GPU."""
