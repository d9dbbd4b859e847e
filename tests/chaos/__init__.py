"""Long runs under random faults and steady load."""
