"""Reading only the neighbourhoods of the nodes that have given keys, from any store."""
