"""From trained networks to results on the files of users."""
