using Microsoft.Extensions.Logging;

namespace Shop;

public class Checkout(ILogger<Checkout> logger)
{
    public void Place(int orderId, decimal total)
    {
        using var scope = logger.BeginScope("Order {OrderId}", orderId);
        logger.LogInformation(Events.OrderPlaced, "Placed order {OrderId} for {Total:C}", orderId, total);
    }
}
