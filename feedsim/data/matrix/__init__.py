"""The `[matrix]` table: clicks from a user × item table of real people's reactions."""
