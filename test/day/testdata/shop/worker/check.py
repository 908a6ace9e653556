import asyncio
import multiprocessing

import left


async def child():
    process = await asyncio.create_subprocess_exec("echo", "asyncio works", stdout=asyncio.subprocess.PIPE)
    return (await process.communicate())[0].decode()


with multiprocessing.Pool(2) as pool:
    print("the pool says", sum(pool.map(abs, [-40, -2])))
print(asyncio.run(child()))
