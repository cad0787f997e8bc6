"""Any metrics over batches: one Accumulator, with no class or formula per metric."""
