"""The Python interface: it wires up the layers below."""
