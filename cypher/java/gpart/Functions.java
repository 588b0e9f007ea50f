package gpart;

import java.util.List;
import org.neo4j.graphdb.Node;
import org.neo4j.graphdb.NotFoundException;
import org.neo4j.graphdb.Transaction;
import org.neo4j.procedure.*;

/** gpart.util.*: functions that turn a streamed nodeId into its node. */
public class Functions {
    @Context public Transaction tx;

    @UserFunction("gpart.util.asNode")
    @Description("The node with this nodeId, which is an element id, or null if it is gone.")
    public Node asNode(@Name("nodeId") String nodeId) {
        try {
            return nodeId == null ? null : tx.getNodeByElementId(nodeId);
        } catch (NotFoundException deleted) {
            return null;
        }
    }

    @UserFunction("gpart.util.asNodes")
    @Description("The nodes with these nodeIds, with null for each that is gone.")
    public List<Node> asNodes(@Name("nodeIds") List<String> nodeIds) {
        return nodeIds == null ? null : nodeIds.stream().map(this::asNode).toList();
    }
}
