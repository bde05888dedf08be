"""Operations made of primitives, written once over `Operand` for importers and layers alike."""
