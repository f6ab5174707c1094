def choose(pool, scores):
    return {}
