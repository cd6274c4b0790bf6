# The servers of the local stack. `npm test`, `npm run demo` and `npm run dev` install them when they are missing.
name: cellwright
channels:
  - conda-forge
  - nodefaults
dependencies:
  - postgresql=17
  - temporalio-cli>=1.7,<2
  - valkey-server>=8,<10
