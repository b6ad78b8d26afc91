"""usage: analyze.py HOST:PORT /absolute/path/to/Project.csproj"""

import sys

import grpc
from flotilla.analyzer.v1 import analyzer_pb2, analyzer_pb2_grpc
from google.rpc import error_details_pb2
from grpc_status import rpc_status


def analyze(address: str, csproj: str) -> None:
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", 64 << 20)]) as channel:
        analyzer = analyzer_pb2_grpc.AnalyzerServiceStub(channel)
        request = analyzer_pb2.AnalyzeLoggerUsagesRequest(full_path_to_csproj=csproj)
        for event in analyzer.AnalyzeLoggerUsages(request, timeout=60):
            if event.HasField("progress"):
                step = event.progress
                print(f"{step.progress:.0f}/{step.total:.0f} {step.message}", file=sys.stderr)
            for usage in event.result.usages:
                print(f"{usage.location.file_path}:{usage.location.line_number}", usage.method_name)


def reason_of(error: grpc.Call) -> str:
    info = error_details_pb2.ErrorInfo()
    status = rpc_status.from_call(error)
    if status and any(detail.Unpack(info) for detail in status.details):
        return str(info.reason)
    return error.code().name


if __name__ == "__main__":
    try:
        analyze(*sys.argv[1:])
    except grpc.RpcError as error:
        assert isinstance(error, grpc.Call)
        sys.exit(f"{reason_of(error)}: {error.details()}")
