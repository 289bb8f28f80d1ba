"""A Dask computation whose workers come when there is work.

pip install "./clients/python[dask]"
python examples/dask/squares.py
"""

from distributed import Client

from heddle.dask import HeddleCluster

with HeddleCluster(cpu=1, memory="1Gi") as cluster, Client(cluster) as dask:
    cluster.adapt(minimum=0, maximum=2)
    squares = dask.map(lambda n: n * n, range(100))
    print("the sum of the first 100 squares is", dask.submit(sum, squares).result())
