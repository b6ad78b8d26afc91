using Microsoft.Extensions.Logging;

namespace Shop;

internal static partial class Stock
{
    [LoggerMessage(2001, LogLevel.Warning, "Only {Count} of {Sku} are left")]
    public static partial void RunningLow(this ILogger logger, int count, string sku);

    // Not logging, despite its name.
    public static double Popularity(int sold) => Math.Log(sold + 1);
}
