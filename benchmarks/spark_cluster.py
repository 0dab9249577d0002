"""A Spark cluster on this machine, for the tests and the benchmark."""

import os
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession


def local_cluster(folder, megabytes=1024, more_settings=()):
    """Two executors of one core each, on loopback."""
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": str(Path(pyspark.__file__).parent)}
    scala = "2.12" if pyspark.__version__.startswith("3.") else "2.13"
    os.environ |= {"SPARK_SCALA_VERSION": scala, "SPARK_WORKER_DIR": str(folder)}
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.executor.memory": f"{megabytes}m",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder),
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    } | dict(more_settings)
    session = (
        SparkSession.builder.master(f"local-cluster[2,1,{megabytes}]").config(map=settings).getOrCreate()
    )
    session.sparkContext.setLogLevel("ERROR")
    return session
