"""Running a W&B sweep file without W&B."""
