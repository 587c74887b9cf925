"""laso inside other libraries. Each module needs its library, which finds it by an entry point."""
