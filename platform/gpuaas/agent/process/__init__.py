"""The demo's runtime: real child processes, with no isolation and no limits."""
