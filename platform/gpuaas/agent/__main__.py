import sys

from gpuaas.agent.main import main

sys.exit(main(sys.argv[1:]))
