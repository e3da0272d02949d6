import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.pinot.segment.local.indexsegment.immutable.ImmutableSegmentLoader;
import org.apache.pinot.segment.local.segment.index.loader.IndexLoadingConfig;
import org.apache.pinot.segment.local.upsert.ConcurrentMapPartitionUpsertMetadataManager;
import org.apache.pinot.segment.local.upsert.UpsertContext;
import org.apache.pinot.segment.spi.ImmutableSegment;
import org.apache.pinot.spi.config.table.UpsertConfig;

/** Pinot's own upsert bookkeeping, over the segments of one partition. */
final class Upsert {
  /** The docs of each archive that queries see, once a server has loaded them all in the order given. */
  static Map<String, Object> visible(Table table, List<String> archives) throws Exception {
    List<Segment> unpacked = new ArrayList<>();
    List<ImmutableSegment> loaded = new ArrayList<>();
    try {
      for (String archive : archives) {
        unpacked.add(Segment.asServed(table, new File(archive)));
      }
      UpsertConfig config = table.config().getUpsertConfig();
      UpsertContext context = new UpsertContext.Builder().setTableConfig(table.config()).setSchema(table.schema())
          .setPrimaryKeyColumns(table.schema().getPrimaryKeyColumns()).setComparisonColumns(config.getComparisonColumns())
          .setDeleteRecordColumn(config.getDeleteRecordColumn()).setTableIndexDir(unpacked.get(0).dir).build();
      var keys = new ConcurrentMapPartitionUpsertMetadataManager(table.config().getTableName(), 0, context);
      for (Segment segment : unpacked) {
        loaded.add(ImmutableSegmentLoader.load(segment.dir, new IndexLoadingConfig(table.config(), table.schema()), false));
        keys.addSegment(loaded.get(loaded.size() - 1));
      }
      return Map.of("visible", loaded.stream().map(s -> s.getQueryableDocIds().getMutableRoaringBitmap().toArray()).toList());
    } finally {
      loaded.forEach(ImmutableSegment::destroy);
      for (Segment segment : unpacked) {
        segment.close();
      }
    }
  }
}
