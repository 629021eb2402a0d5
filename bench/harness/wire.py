"""Thrift's binary protocol, without generated classes: a struct is a dict by field id."""

import struct
from typing import Any

STOP, BOOL, BYTE, DOUBLE, I16, I32, I64, STRING, STRUCT, MAP, LIST = 0, 2, 3, 4, 6, 8, 10, 11, 12, 13, 15

_LETTERS = {BOOL: "?", BYTE: "b", DOUBLE: "d", I16: "h", I32: "i", I64: "q"}
_FIXED = {kind: struct.Struct(">" + letter) for kind, letter in _LETTERS.items()}
_length = _FIXED[I32].unpack_from

Struct = dict[int, Any]


def string(data: bytes) -> bytes:
    return struct.pack(">i", len(data)) + data


def field(number: int, kind: int, value: Any) -> bytes:
    """A struct's value is its encoded fields."""
    body: bytes
    if kind == STRUCT:
        body = value + b"\0"
    elif kind == STRING:
        body = string(value)
    else:
        body = _FIXED[kind].pack(value)
    return struct.pack(">bh", kind, number) + body


class Reader:
    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data, self.position = data, position

    def value(self, kind: int) -> Any:
        if fixed := _FIXED.get(kind):
            self.position += fixed.size
            return fixed.unpack_from(self.data, self.position - fixed.size)[0]
        if kind == STRUCT:
            return self.fields()
        if kind == STRING:
            return self._strings(1)[0]
        if kind == LIST:
            return self._items(*self.list_header())
        key, item, count = self.value(BYTE), self.value(BYTE), self.value(I32)
        return {self.value(key): self.value(item) for _ in range(count)}

    def list_header(self) -> tuple[int, int]:
        return self.value(BYTE), self.value(I32)

    def fields(self, until: int | None = None) -> Struct:
        """Reads a struct to its end, or up to the value of the field `until`."""
        data = self.data
        found: Struct = {}
        while kind := data[self.position]:
            number = data[self.position + 2]
            self.position += 3
            if number == until:
                return found
            found[number] = self.value(kind)
        self.position += 1
        return found

    def _items(self, kind: int, count: int) -> list[Any]:
        if kind == STRING:
            return self._strings(count)
        if kind not in _FIXED:
            return [self.value(kind) for _ in range(count)]
        start, self.position = self.position, self.position + count * _FIXED[kind].size
        return list(struct.unpack_from(f">{count}{_LETTERS[kind]}", self.data, start))

    def _strings(self, count: int) -> list[bytes]:
        data, end, found = self.data, self.position, []
        for _ in range(count):
            start = end + 4
            end = start + _length(data, end)[0]
            found.append(data[start:end])
        self.position = end
        return found
