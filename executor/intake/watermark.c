#include "executor/intake/watermark.h"

bf_mark *bf_watermark_begin(struct bf_watermark *watermark, int64_t offset)
{
    bf_mark *mark = g_new(bf_mark, 1);
    GList *before = watermark->unfinished.tail;

    *mark = (bf_mark){ .link.data = mark, .watermark = watermark, .offset = offset };
    while (before != NULL && ((bf_mark *)before->data)->offset > offset)
        before = before->prev;
    g_queue_insert_after_link(&watermark->unfinished, before, &mark->link);
    watermark->end = offset + 1;
    return mark;
}

void bf_watermark_finish(bf_mark *mark)
{
    g_queue_unlink(&mark->watermark->unfinished, &mark->link);
    g_free(mark);
}

int64_t bf_watermark_position(const struct bf_watermark *watermark)
{
    const GList *oldest = watermark->unfinished.head;

    return oldest != NULL ? MIN(((bf_mark *)oldest->data)->offset, watermark->end) : watermark->end;
}

void bf_watermark_clear(struct bf_watermark *watermark)
{
    for (GList *link; (link = g_queue_pop_head_link(&watermark->unfinished)) != NULL;)
        g_free(link->data);
}
