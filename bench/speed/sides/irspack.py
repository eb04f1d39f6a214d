from irspack import IALSRecommender

from bench.speed.sides.serve import CONFIDENCE, RIDGE


def ials(bench, factors, iterations, steps=3, solver="CG"):
    objective = {"loss_type": "ORIGINAL", "alpha0": 1, "reg": RIDGE, "nu": 0}
    solving = {"solver_type": solver, "max_cg_steps": steps, "train_epochs": iterations, "n_threads": bench.threads}
    model = IALSRecommender(bench.matrix(CONFIDENCE - 1), factors, **objective, **solving)
    with bench.clock():
        model.learn()
    return {"users": model.get_user_embedding(), "items": model.get_item_embedding()}
