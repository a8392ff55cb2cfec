"""Each rank is watched by a shim: a small detached process that outlives the agent.

The shim starts the rank, records its output, start and end in the rank's folder, and carries out a stop. The agent
only reads that folder, so a rank that it adopts is handled exactly like one that it started.
"""
