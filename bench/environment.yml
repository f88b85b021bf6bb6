# What only the benchmark needs: the peers' runtime and BullMQ's server.
name: belfry-bench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=24
  - redis-server=8
