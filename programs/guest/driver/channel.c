// The stream of frames, as /dev/weft_relay. The guest's init copies it to and from a virtio port.
#include <linux/completion.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "driver.h"

static DEFINE_SPINLOCK(outgoing_lock);
static LIST_HEAD(outgoing);
static DECLARE_WAIT_QUEUE_HEAD(reader);
static DEFINE_MUTEX(read_lock);

static DEFINE_MUTEX(write_lock);
static size_t incoming_size;
static struct {
  struct weft_header header;
  union {
    struct weft_port port;
    struct weft_device device;
    struct weft_completion completion;
    struct weft_qp_event event;
    struct answer {
      struct weft_reply reply;
      u8 bytes[WEFT_MAD_SIZE];
    } answer;
  } body;
} incoming;

static DEFINE_MUTEX(call_lock);
static DECLARE_COMPLETION(answered);
static struct answer last_answer;

static struct weft_frame* frame_of(void* body) {
  return (struct weft_frame*)((u8*)body - offsetof(struct weft_frame, body));
}

void* weft_new_frame(enum weft_kind kind, size_t size, gfp_t flags) {
  struct weft_frame* frame;

  if (size > WEFT_LONGEST_BODY) return NULL;
  size += sizeof(*frame);
  frame = gfpflags_allow_blocking(flags) ? kvzalloc(size, flags) : kzalloc(size, flags);
  if (!frame) return NULL;
  frame->header = (struct weft_header){kind, size - sizeof(*frame)};
  return frame->body;
}

void weft_post(void* body) {
  unsigned long flags;

  spin_lock_irqsave(&outgoing_lock, flags);
  list_add_tail(&frame_of(body)->link, &outgoing);
  spin_unlock_irqrestore(&outgoing_lock, flags);
  wake_up(&reader);
}

s64 weft_call_with(void* body, void* answer, size_t answer_size) {
  struct weft_reply reply;

  mutex_lock(&call_lock);
  weft_post(body);
  wait_for_completion(&answered);
  reply = last_answer.reply;
  if (answer) memcpy(answer, last_answer.bytes, min(answer_size, sizeof(last_answer.bytes)));
  mutex_unlock(&call_lock);
  return reply.error ? -(s64)reply.error : reply.value;
}

// Some verbs may not fail, and these bodies are small.
s64 weft_call(enum weft_kind kind, const void* body, size_t size) {
  void* copy = weft_new_frame(kind, size, GFP_KERNEL | __GFP_NOFAIL);

  return weft_call_with(memcpy(copy, body, size), NULL, 0);
}

static struct weft_frame* oldest_frame(void) {
  struct weft_frame* frame;

  spin_lock_irq(&outgoing_lock);
  frame = list_first_entry_or_null(&outgoing, struct weft_frame, link);
  spin_unlock_irq(&outgoing_lock);
  return frame;
}

static ssize_t copy_frames(char __user* buffer, size_t room) {
  struct weft_frame* frame;
  size_t done = 0;

  for (frame = oldest_frame(); frame && done < room; frame = oldest_frame()) {
    const size_t size = sizeof(frame->header) + frame->header.size;
    const size_t count = min(size - frame->taken, room - done);
    const u8* bytes = (const u8*)frame + offsetof(struct weft_frame, header);

    if (copy_to_user(buffer + done, bytes + frame->taken, count)) return -EFAULT;
    done += count;
    frame->taken += count;
    if (frame->taken < size) break;
    spin_lock_irq(&outgoing_lock);
    list_del(&frame->link);
    spin_unlock_irq(&outgoing_lock);
    kvfree(frame);
  }
  return done;
}

static ssize_t read_frames(struct file* file, char __user* buffer, size_t room, loff_t* place) {
  ssize_t result;

  if (mutex_lock_interruptible(&read_lock)) return -ERESTARTSYS;
  result = wait_event_interruptible(reader, oldest_frame());
  if (result == 0) result = copy_frames(buffer, room);
  mutex_unlock(&read_lock);
  return result;
}

// The users of a QP expect its handlers to run as if in an interrupt, and raise soft ones.
static void dispatch(void) {
  switch (incoming.header.kind) {
    case WEFT_PORT:
      weft_on_port(&incoming.body.port);
      break;
    case WEFT_DEVICE:
      weft_on_device(&incoming.body.device);
      break;
    case WEFT_REPLY:
      last_answer = incoming.body.answer;
      complete(&answered);
      break;
    case WEFT_COMPLETION:
      local_bh_disable();
      weft_on_completion(&incoming.body.completion);
      local_bh_enable();
      break;
    case WEFT_QP_EVENT:
      local_bh_disable();
      weft_on_qp_event(&incoming.body.event);
      local_bh_enable();
      break;
    default:
      WARN_ONCE(true, "weft_ib: a frame of unknown kind %u\n", incoming.header.kind);
  }
}

static size_t missing_bytes(void) {
  const size_t body = incoming_size < sizeof(incoming.header) ? 0 : incoming.header.size;

  return sizeof(incoming.header) + body - incoming_size;
}

static ssize_t take_frames(const char __user* buffer, size_t size) {
  size_t done = 0;

  while (done < size) {
    const size_t count = min(missing_bytes(), size - done);

    if (incoming_size + count > sizeof(incoming)) return -EPROTO;
    if (copy_from_user((u8*)&incoming + incoming_size, buffer + done, count)) return -EFAULT;
    done += count;
    incoming_size += count;
    if (missing_bytes() != 0) continue;
    dispatch();
    incoming_size = 0;
  }
  return done;
}

static ssize_t write_frames(struct file* file, const char __user* buffer, size_t size,
                            loff_t* place) {
  ssize_t result;

  mutex_lock(&write_lock);
  result = take_frames(buffer, size);
  mutex_unlock(&write_lock);
  return result;
}

static const struct file_operations relay_operations = {
    .owner = THIS_MODULE,
    .open = stream_open,
    .read = read_frames,
    .write = write_frames,
};

static struct miscdevice relay = {
    .minor = MISC_DYNAMIC_MINOR,
    .name = "weft_relay",
    .fops = &relay_operations,
    .mode = 0600,
};

// There is no exit: the adapter needs the stream until its last verb.
static int __init weft_init(void) { return misc_register(&relay); }
module_init(weft_init);

MODULE_DESCRIPTION("An InfiniBand adapter on Weft's simulated fabric");
MODULE_LICENSE("Dual BSD/GPL");
