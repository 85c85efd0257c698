"""Users' forms of data, graphs and constraints, turned into clean arrays."""
