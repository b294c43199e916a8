"""YAML files whose form is that of our structs: rules and jobs."""
