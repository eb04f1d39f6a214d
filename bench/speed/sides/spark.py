import os
import sys
from functools import cache

import pandas as pd
from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession


@cache
def _frames(bench):
    """The training ratings and the test pairs, both held in the JVM's memory."""
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.driver.memory": "8g",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": bench.threads,
        "spark.sql.execution.arrow.pyspark.enabled": True,
    }
    session = SparkSession.builder.master(f"local[{bench.threads}]").config(map=settings).getOrCreate()
    user, item, rating = bench.triples("training")
    training = session.createDataFrame(pd.DataFrame({"user": user, "item": item, "rating": rating}))
    training = training.repartition(bench.threads).localCheckpoint()
    user, item, _ = bench.triples("test")
    test = session.createDataFrame(pd.DataFrame({"user": user, "item": item}).reset_index())
    return training, test, float(rating.mean())


def als(bench, factors, iterations, penalty):
    training, test, mean = _frames(bench)
    blocks = {"numUserBlocks": bench.threads, "numItemBlocks": bench.threads}
    with bench.clock():
        model = ALS(rank=factors, maxIter=iterations, regParam=penalty, seed=0, **blocks).fit(training)
    predicted = model.transform(test).toPandas().sort_values("index")["prediction"]
    return {"predicted": predicted.fillna(mean).to_numpy()}
