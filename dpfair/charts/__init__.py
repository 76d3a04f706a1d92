"""Tables in, Altair out. Tables are long, with fixed field names, so users' names never enter a spec."""
