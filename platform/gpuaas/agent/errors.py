class AgentError(Exception):
    """Its text is for a person: what happened and, where known, what to do."""
