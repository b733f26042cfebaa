# Everything that Plume needs to build and run, for machines where you are not root:
#   conda env create -f environment.yml && conda activate plume && pip install .
name: plume
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.12
  - pip
  - gxx>=16
  - cmake>=4.4
  - ninja
  - cli11
  - eigen
  - fmt
  - libboost-devel
  - libhwy
  - libnetcdf
  - openmpi
  - sleef
  - tbb-devel
  - tomlplusplus
  - xxhash
