"""The ops. Each body runs only for a call that has an operand to wrap; see `_operands`."""
