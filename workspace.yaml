load_from:
  - python_module:
      module_name: nightfold.pipelines.definitions
      location_name: nightfold
