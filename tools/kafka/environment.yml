# Installed only on a machine that lacks Java 17 or Maven.
name: belfry-java
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=21
  - maven
