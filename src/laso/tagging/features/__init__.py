"""Where a tagger's features come from: templates over columns, or the user's own."""
