"""ctx.state.track."""
