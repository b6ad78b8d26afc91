using Microsoft.Extensions.Logging;

namespace Shop;

internal static class Events
{
    private const int Orders = 1000;

    public static readonly EventId OrderPlaced = new(Orders + 1, nameof(OrderPlaced));
}
