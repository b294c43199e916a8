"""The base of Structs that have abstract methods."""

from abc import ABCMeta

from msgspec import Struct, StructMeta


class _AbstractStructMeta(StructMeta, ABCMeta):
    pass


class AbstractStruct(Struct, frozen=True, metaclass=_AbstractStructMeta):
    """A subclass that leaves out an `abstractmethod` cannot be instantiated, which a plain Struct would allow."""
