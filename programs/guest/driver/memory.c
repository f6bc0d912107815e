// Protection domains and memory regions. The model gives out the keys and checks them.
#include <linux/slab.h>
#include <rdma/ib_umem.h>

#include "driver.h"

static struct weft_mr* mr_of(struct ib_mr* mr) { return container_of(mr, struct weft_mr, base); }

static u32 page_number(u64 dma_address) { return (dma_address - PAGE_OFFSET) / WEFT_PAGE_SIZE; }

static int alloc_pd(struct ib_pd* pd, struct ib_udata* user) {
  static atomic_t last_number;

  container_of(pd, struct weft_pd, base)->number = atomic_inc_return(&last_number);
  return 0;
}

static int dealloc_pd(struct ib_pd* pd, struct ib_udata* user) { return 0; }

static void free_mr(struct weft_mr* mr) {
  ib_umem_release(mr->umem);
  kfree(mr->pages);
  kfree(mr);
}

// `key` is the result of a call. On an error it frees `mr`.
static struct ib_mr* with_key(struct weft_mr* mr, s64 key) {
  if (key < 0) {
    free_mr(mr);
    return ERR_PTR(key);
  }
  mr->key = mr->base.lkey = mr->base.rkey = key;
  return &mr->base;
}

static struct ib_mr* get_dma_mr(struct ib_pd* pd, int access) {
  const struct weft_region region = {
      .iova = PAGE_OFFSET, .access = access, .domain = weft_domain(pd), .kind = WEFT_ALL_MEMORY};
  struct weft_mr* mr = kzalloc(sizeof(*mr), GFP_KERNEL);

  if (!mr) return ERR_PTR(-ENOMEM);
  return with_key(mr, weft_call(WEFT_REGISTER, &region, sizeof(region)));
}

static s64 register_pinned(struct ib_pd* pd, struct ib_umem* umem, u64 iova, int access) {
  const size_t count = ib_umem_num_pages(umem);
  struct weft_region* region =
      weft_new_frame(WEFT_REGISTER, sizeof(*region) + count * sizeof(u32), GFP_KERNEL);
  struct sg_dma_page_iter page;
  u32* numbers;

  if (!region) return -ENOMEM;
  *region = (struct weft_region){iova,   umem->length,    ib_umem_offset(umem),
                                 access, weft_domain(pd), WEFT_PAGES};
  numbers = (u32*)(region + 1);
  for_each_sgtable_dma_page(&umem->sgt_append.sgt, &page, 0) {
    *numbers++ = page_number(sg_page_iter_dma_address(&page));
  }
  return weft_call_with(region, NULL, 0);
}

static struct ib_mr* reg_user_mr(struct ib_pd* pd, u64 start, u64 length, u64 iova, int access,
                                 struct ib_udata* user) {
  struct weft_mr* mr = kzalloc(sizeof(*mr), GFP_KERNEL);
  struct ib_umem* umem;

  if (!mr) return ERR_PTR(-ENOMEM);
  umem = ib_umem_get(pd->device, start, length, access);
  if (IS_ERR(umem)) return with_key(mr, PTR_ERR(umem));
  mr->umem = umem;
  return with_key(mr, register_pinned(pd, umem, iova, access));
}

static struct ib_mr* alloc_mr(struct ib_pd* pd, enum ib_mr_type type, u32 most_pages) {
  const struct weft_region region = {.domain = weft_domain(pd), .kind = WEFT_FAST};
  struct weft_mr* mr;

  if (type != IB_MR_TYPE_MEM_REG || most_pages > WEFT_MOST_FAST_PAGES) return ERR_PTR(-EINVAL);
  mr = kzalloc(sizeof(*mr), GFP_KERNEL);
  if (!mr) return ERR_PTR(-ENOMEM);
  mr->most_pages = most_pages;
  mr->pages = kcalloc(most_pages, sizeof(*mr->pages), GFP_KERNEL);
  return with_key(mr, mr->pages ? weft_call(WEFT_REGISTER, &region, sizeof(region)) : -ENOMEM);
}

static int add_page(struct ib_mr* base, u64 dma_address) {
  struct weft_mr* mr = mr_of(base);

  if (mr->page_count == mr->most_pages) return -ENOMEM;
  mr->pages[mr->page_count++] = page_number(dma_address);
  return 0;
}

static int map_mr_sg(struct ib_mr* mr, struct scatterlist* list, int count, unsigned int* offset) {
  if (mr->page_size != WEFT_PAGE_SIZE) return -EINVAL;
  mr_of(mr)->page_count = 0;
  return ib_sg_to_pages(mr, list, count, offset, add_page);
}

// Once the host has replied, it no longer touches the pages.
static int dereg_mr(struct ib_mr* base, struct ib_udata* user) {
  struct weft_mr* mr = mr_of(base);

  WARN_ON(weft_call(WEFT_DEREGISTER, &mr->key, sizeof(mr->key)) < 0);
  free_mr(mr);
  return 0;
}

const struct ib_device_ops weft_memory_ops = {
    .alloc_pd = alloc_pd,
    .dealloc_pd = dealloc_pd,
    .get_dma_mr = get_dma_mr,
    .reg_user_mr = reg_user_mr,
    .alloc_mr = alloc_mr,
    .map_mr_sg = map_mr_sg,
    .dereg_mr = dereg_mr,
    INIT_RDMA_OBJ_SIZE(ib_pd, weft_pd, base),
};
