"""Everything that looks at a model during validation and testing."""
