from cmfrec import CMF, CMF_implicit
from scipy.sparse import coo_matrix

from bench.speed.sides.serve import CONFIDENCE, RIDGE

# Single precision, conjugate gradients to the end, and nothing prepared for later.
_FASTEST = {"use_float": True, "use_cg": True, "finalize_chol": False, "precompute_for_predictions": False}


def _solver(bench, iterations, steps, precondition):
    return _FASTEST | {
        "niter": iterations,
        "max_cg_steps": steps,
        "precondition_cg": precondition,
        "nthreads": bench.threads,
    }


def ials(bench, factors, iterations, exact=False):
    matrix, solver = bench.matrix(1).tocoo(), _solver(bench, iterations, 3, False) | {"use_cg": not exact}
    model = CMF_implicit(factors, RIDGE, CONFIDENCE - 1, **solver)
    with bench.clock():
        model.fit(matrix)
    return {"users": model.A_, "items": model.B_}


def als(bench, factors, iterations, penalty, per_rating, steps=3, precondition=False):
    user, item, rating = bench.triples("training")
    matrix = coo_matrix((rating, (user, item)), bench.shape)
    model = CMF(factors, penalty, scale_lam=per_rating, **_solver(bench, iterations, steps, precondition))
    with bench.clock():
        model.fit(matrix)
    return {"predicted": model.predict(*bench.triples("test")[:2])}
