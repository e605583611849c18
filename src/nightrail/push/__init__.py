"""Paired devices, and the pushes that go to them."""
