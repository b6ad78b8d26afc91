#!/usr/bin/env python3
"""Draw findings at random from real solutions, as evenly over the rules as their numbers allow.

Prints the rule, place and related place of each. `findings-sample.tsv` is such a draw, labelled.
"""

import argparse
import random
from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from running import over_http

# Under the checkouts folder. The oracle's README gives the repositories and commits.
SOLUTIONS = (
    "CAP/CAP.sln",
    "FusionCache/ZiggyCreatures.FusionCache.slnx",
    "UA-.NETStandard/UA.slnx",
    "azure-functions-host/WebJobs.Script.sln",
    "btcpayserver/btcpayserver.sln",
    "csharp-sdk/ModelContextProtocol.slnx",
    "eShop/eShop.slnx",
    "garnet/Garnet.slnx",
    "grpc-dotnet/Grpc.DotNet.slnx",
    "jellyfin/Jellyfin.sln",
    "npgsql/Npgsql.slnx",
    "orleans/Orleans.slnx",
    "server/bitwarden-server.slnx",
    "wolverine/wolverine.slnx",
    "yarp/YARP.slnx",
)


def place(location: dict[str, Any] | None, checkouts: Path) -> str:
    if location is None:
        return ""
    path = Path(location["FilePath"]).relative_to(checkouts).as_posix()
    return f"{path}:{location['LineNumber']}:{location['CharacterPosition']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a build of flotilla")
    parser.add_argument("checkouts", type=Path, help="the folder that holds the repositories")
    parser.add_argument("--seed", type=int, default=7410)
    parser.add_argument("--size", type=int, default=50)
    options = parser.parse_args()
    checkouts = options.checkouts.resolve()

    by_rule: dict[str, list[str]] = defaultdict(list)
    with over_http(options.binary, "services = ['analyzer']") as fleet:
        for solution in SOLUTIONS:
            reply = fleet.call("analyze_logging", path=str(checkouts / solution), limit=1_000_000)
            for finding in reply.get("Findings", []):
                places = [place(finding.get(key), checkouts) for key in ("Location", "Related")]
                by_rule[finding["Rule"]].append("\t".join([finding["Rule"], *places]))

    chance = random.Random(options.seed)
    shuffled = [chance.sample(rows, len(rows)) for _, rows in sorted(by_rule.items())]
    in_turns = [row for row in chain.from_iterable(zip_longest(*shuffled)) if row]
    print(*sorted(in_turns[: options.size]), sep="\n")


if __name__ == "__main__":
    main()
