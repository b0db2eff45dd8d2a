"""A user's dbt project as it lies on disk, and their dbt as a subprocess."""
